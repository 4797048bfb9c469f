CREATE DATABASE shop;
USE shop;

CREATE TABLE products (
  id         INT PRIMARY KEY AUTO_INCREMENT,
  name       VARCHAR(40) NOT NULL,
  price      DECIMAL(8,2) NOT NULL,
  updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
);

CREATE TABLE orders (
  id         INT PRIMARY KEY AUTO_INCREMENT,
  product_id INT NOT NULL,
  quantity   INT NOT NULL,
  status     ENUM('placed', 'shipped', 'returned') NOT NULL DEFAULT 'placed',
  updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  KEY (updated_at)
);

INSERT INTO products (name, price, updated_at) VALUES
  ('Sencha', 8.50, '2025-01-01'),
  ('Assam', 6.25, '2025-01-02'),
  ('Rooibos', 5.00, '2025-01-03'),
  ('Teapot', 34.90, '2025-01-04');

INSERT INTO orders (id, product_id, quantity, updated_at)
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
SELECT n, 1 + n % 4, 1 + n % 3, '2025-02-01' + INTERVAL n MINUTE FROM numbers;

CREATE USER tap@'127.0.0.1' IDENTIFIED BY 'demo-only';
GRANT SELECT ON shop.* TO tap@'127.0.0.1';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO tap@'127.0.0.1';
