pytest_plugins = ["seatrial.fixtures.plugin"]
