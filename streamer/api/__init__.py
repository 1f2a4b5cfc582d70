"""The use cases that the command line, the web server and the library share."""
