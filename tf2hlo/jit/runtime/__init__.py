"""What a whole function and a cluster both become: a program, behind a node of our op."""
