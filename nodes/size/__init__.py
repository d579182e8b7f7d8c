"""Anonymous nodes count themselves. Equations are those of Varagnolo (2011), chapter 3."""
