"""The families of classifiers, on plain arrays. `families` lists them."""
