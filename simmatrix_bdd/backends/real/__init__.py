"""What the process and docker backends share: real brokers, real time, and things that can outlive a run."""
