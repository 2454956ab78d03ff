-- Fills a table, indexes it, then joins, groups and sorts.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 700000)
INSERT INTO orders SELECT n, n * 7919 % 100003, printf('item-%d', n * 31 % 5003), n % 997 / 10.0 FROM numbers;
CREATE INDEX by_customer ON orders(customer);
SELECT item, sum(price) FROM orders GROUP BY item ORDER BY 2 DESC LIMIT 3;
SELECT count(*) FROM orders AS a JOIN orders AS b USING (customer) WHERE a.price < b.price AND a.item LIKE '%1';
