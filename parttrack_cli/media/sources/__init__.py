"""Whatever `track` can read, behind one interface: files, folders, pipes, network streams and cameras."""
