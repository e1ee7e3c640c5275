"""Textbook methods: numbers and arrays in, numbers out."""
