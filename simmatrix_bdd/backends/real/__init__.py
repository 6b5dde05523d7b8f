"""What the process and docker backends share: real brokers, real time and local programs."""
