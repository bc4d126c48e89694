"""Running commands inside the operating system's sandbox."""
