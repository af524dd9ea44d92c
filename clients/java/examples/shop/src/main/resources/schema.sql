CREATE TABLE IF NOT EXISTS orders (
    id BIGINT PRIMARY KEY,
    buyer_id BIGINT NOT NULL,
    item VARCHAR(200) NOT NULL,
    KEY (buyer_id)
) CHARSET = utf8mb4;

CREATE TABLE IF NOT EXISTS payments (
    serial_no VARCHAR(32) PRIMARY KEY,
    order_id BIGINT NOT NULL,
    KEY (order_id)
);
