"""Paths and searches on partitions, where each read serves many fits."""
