"""What is being looked at: a live process, a core file or a snapshot."""
