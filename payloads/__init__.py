"""Programs that run on nodes. They import the standard library and the ML stack, never seatrial."""
