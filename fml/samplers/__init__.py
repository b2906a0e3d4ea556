"""Drawing from an unnormalised target: particles moved by Stein's direction, and trained generators."""
