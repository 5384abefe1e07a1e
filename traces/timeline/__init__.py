"""The timeline page: one HTML file that works offline."""
