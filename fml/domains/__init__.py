"""Where rows live, and the free coordinates in which proposals and kernels work."""
