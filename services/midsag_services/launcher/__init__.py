"""Starting, restarting and stopping the services' processes."""
