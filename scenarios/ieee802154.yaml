# An average over IEEE 802.15.4, with shadowing, contention and collisions.
network: {kind: geometric, size: 100}
radio: ieee802154
nodes: average
