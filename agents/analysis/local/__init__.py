"""A local best response (Lisý and Bowling, 2016): a lower bound on exploitability in any game."""
