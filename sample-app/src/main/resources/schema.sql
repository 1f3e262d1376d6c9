-- The shop's own data. Each customer's orders are numbered on their own.
create table if not exists orders (
  customer varchar(255),
  id varchar(20),
  item varchar(255) not null,
  total numeric(10, 2) not null,
  status varchar(20) not null,
  refunded numeric(10, 2),
  refund_key varchar(255),
  primary key (customer, id)
);

insert into orders (customer, id, item, total, status)
select * from (values
  ('guest', '42', 'Cast-iron teapot', 39.90, 'shipped'),
  ('guest', '43', 'Assam, 500 g', 14.50, 'being packed'),
  ('retail-customer', '42', 'Glass teapot', 24.90, 'delivered'),
  ('retail-customer', '43', 'Sencha, 250 g', 12.00, 'being packed'),
  ('trade-customer', '42', 'Darjeeling, 10 kg', 480.00, 'delivered'),
  ('trade-customer', '43', 'Cups, box of 48', 96.00, 'shipped')) as demo
where not exists (select 1 from orders);
