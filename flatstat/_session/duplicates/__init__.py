"""Makes calls that several inputs hold count once. Names and headers nominate candidates, and content decides."""
