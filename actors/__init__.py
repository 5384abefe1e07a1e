"""The threads, the services that they talk to, and the drivers that run both."""
