# Pairwise gossip and max-consensus written with `send` and `receive`, in by_hand.py.
network: {kind: geometric, size: 20, degree: 8}
nodes: {kind: by_hand.py:ByHand, duration: 300 s}
