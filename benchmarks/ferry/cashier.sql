CREATE TABLE payments (
    booking TEXT NOT NULL,
    number INTEGER NOT NULL,
    cents INTEGER NOT NULL,  -- below zero for a refund
    balance INTEGER NOT NULL,  -- of the booking, after this payment
    receipt TEXT,
    PRIMARY KEY (booking, number)
);
CREATE TABLE credits (booking TEXT PRIMARY KEY, points INTEGER NOT NULL);
CREATE TABLE members (passenger TEXT PRIMARY KEY, points INTEGER NOT NULL);
