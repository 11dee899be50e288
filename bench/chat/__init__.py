"""Races examples/chat.py against transformers and llama.cpp."""
