package checks.good;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;

/** An application with every framework but ShardingSphere, which the example shop has. */
@SpringBootApplication
@EnableJpaRepositories(considerNestedRepositories = true)
public class Good {
    /** Through Hibernate. */
    public interface Purchases extends JpaRepository<Purchase, Long> {
    }

    /** Through MyBatis. */
    @Mapper
    public interface PurchaseMapper {
        /** Inserts one. */
        @Insert("insert into purchase (id, invoice, buyer) values (#{id}, #{invoice}, #{buyer})")
        void insert(Purchase purchase);
    }

    /** Its key is MyBatis-Plus's to assign. */
    public static class Item {
        public Long id;
    }

    /** Through MyBatis-Plus, where its starter is present. */
    @Mapper
    public interface ItemMapper extends BaseMapper<Item> {
    }
}
