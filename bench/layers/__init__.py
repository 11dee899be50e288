"""The race of products, convolutions and attention: `./dev bench layers`."""
