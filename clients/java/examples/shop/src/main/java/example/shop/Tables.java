package example.shop;

import java.util.List;
import java.util.Optional;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Mapper;
import org.apache.ibatis.annotations.Select;

/** Plain SQL on the logical tables. ShardingSphere sends each statement to one of the four real ones. */
@Mapper
interface Tables {
    @Insert("INSERT INTO orders (id, buyer_id, item) VALUES (#{id}, #{buyerId}, #{item})")
    void addOrder(Order order);

    @Select("SELECT * FROM orders WHERE id = #{id}")
    Optional<Order> order(long id);

    @Select("SELECT * FROM orders WHERE buyer_id = #{buyerId} ORDER BY id")
    List<Order> ordersOf(long buyerId);

    @Insert("INSERT INTO payments (serial_no, order_id) VALUES (#{serial}, #{orderId})")
    void addPayment(Payment payment);
}
