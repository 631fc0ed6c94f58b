"""Rows in a tensor on a device, summed there through the Array API."""
