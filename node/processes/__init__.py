"""Looking into a Node process on Linux, or into its core file, without running code in it."""
