"""Few-shot object localization: an agent moves a box over an image until it frames a category."""
