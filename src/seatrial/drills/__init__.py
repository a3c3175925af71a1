"""The recovery drills on the controller: what to break and when, and the mechanisms that restart the job."""
