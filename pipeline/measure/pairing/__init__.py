"""How the sides of a round take turns. `choice.choose` decides, from the evidence that the other modules gather."""
