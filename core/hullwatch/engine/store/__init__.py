"""How the state becomes stored records, and comes back from them."""
