"""What gemmlab has of the system: its cores and memory, its processes, and the files that it was installed with."""
