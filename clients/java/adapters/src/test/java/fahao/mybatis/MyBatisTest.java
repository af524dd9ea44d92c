package fahao.mybatis;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.MybatisConfiguration;
import com.baomidou.mybatisplus.core.MybatisSqlSessionFactoryBuilder;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import fahao.client.FahaoException;
import fahao.client.FahaoId;
import fahao.entity.EntityException;
import fahao.entity.Shop;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.UUID;
import java.util.stream.LongStream;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.Update;
import org.apache.ibatis.datasource.unpooled.UnpooledDataSource;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.ExecutorType;
import org.apache.ibatis.session.SqlSession;
import org.apache.ibatis.session.SqlSessionFactory;
import org.apache.ibatis.session.SqlSessionFactoryBuilder;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;
import org.junit.jupiter.api.Test;

class MyBatisTest {
    private final FahaoInterceptor interceptor = new FahaoInterceptor(Shop.FAHAO);

    static class Purchase {
        @FahaoId(value = "order", fields = {"type=1", "gene.key=buyer"})
        Long id;
        Long buyer;

        static Purchase by(long buyer) {
            Purchase purchase = new Purchase();
            purchase.buyer = buyer;
            return purchase;
        }
    }

    static class Item {
        @TableId(type = IdType.ASSIGN_ID)
        Long id;
    }

    static class Geneless {
        @FahaoId(value = "order", fields = "type=1")
        Long id;
    }

    interface Purchases {
        @Insert("insert into purchase values (#{id}, #{buyer})")
        void one(Purchase purchase);

        @Insert("<script>insert into purchase values <foreach collection='all' item='it' separator=','>"
                + "(#{it.id}, #{it.buyer})</foreach></script>")
        void many(@Param("all") List<Purchase> all, @Param("note") String note);

        @Update("update purchase set buyer = buyer where buyer = #{buyer}")
        void touch(Purchase purchase);

        @Select("select id from purchase order by buyer")
        List<Long> ids();
    }

    interface PlusPurchases extends BaseMapper<Purchase> {
    }

    interface Items extends BaseMapper<Item> {
    }

    interface Wrong {
        @Insert("insert into purchase values (1, 1)")
        void many(@Param("all") List<? extends Geneless> all, @Param("note") String note);
    }

    interface PlusWrong extends BaseMapper<Geneless> {
    }

    private <T extends Configuration> T configure(T configuration, Class<?>... mappers) {
        String url = "jdbc:h2:mem:" + UUID.randomUUID() + ";DB_CLOSE_DELAY=-1;INIT=create table if not exists"
                + " purchase (id bigint primary key, buyer bigint)\\;create table if not exists item (id bigint)";
        configuration.setEnvironment(new Environment(
                "test", new JdbcTransactionFactory(), new UnpooledDataSource("org.h2.Driver", url, new Properties())));
        configuration.addInterceptor(interceptor);
        Arrays.stream(mappers).forEach(configuration::addMapper);
        interceptor.check(configuration);
        return configuration;
    }

    @Test
    void myBatisInsertsOneManyAndInBatches() {
        SqlSessionFactory factory =
                new SqlSessionFactoryBuilder().build(configure(new Configuration(), Purchases.class));
        for (ExecutorType type : Arrays.asList(ExecutorType.SIMPLE, ExecutorType.BATCH)) {
            try (SqlSession session = factory.openSession(type)) {
                Purchases purchases = session.getMapper(Purchases.class);
                List<Purchase> all = LongStream.of(17, 18, 19, 20).mapToObj(Purchase::by).collect(toList());
                purchases.one(all.get(0));
                purchases.one(all.get(1));
                purchases.many(all.subList(2, 4), "a note");
                assertEquals(all.stream().map(it -> it.id).collect(toList()), purchases.ids());
                assertEquals(Arrays.asList("1/1", "1/2", "1/3", "1/4"),
                        purchases.ids().stream().map(Shop::typeAndGene).collect(toList()));
                Purchase changed = Purchase.by(17);
                purchases.touch(changed);
                assertNull(changed.id);
            }
        }
    }

    @Test
    void myBatisPlusTakesMarkedKeysAndAssignedOnes() {
        MybatisConfiguration configuration = new MybatisConfiguration();
        GlobalConfigUtils.getGlobalConfig(configuration)
                .setIdentifierGenerator(new FahaoIdentifierGenerator(Shop.FAHAO.generator("item")));
        configure(configuration, PlusPurchases.class, Items.class);
        try (SqlSession session = new MybatisSqlSessionFactoryBuilder().build(configuration).openSession(true)) {
            PlusPurchases purchases = session.getMapper(PlusPurchases.class);
            Purchase purchase = Purchase.by(21);
            purchases.insert(purchase);
            purchases.insert(Arrays.asList(Purchase.by(22), Purchase.by(23)));
            assertEquals(21, purchases.selectById(purchase.id).buyer);
            assertEquals(Arrays.asList("1/5", "1/6", "1/7"),
                    purchases.selectList(null).stream().map(it -> Shop.typeAndGene(it.id)).sorted().collect(toList()));

            long before = Shop.FAHAO.generator("item").nextLong();
            session.getMapper(Items.class).insert(new Item());
            assertEquals(before + 1, session.getMapper(Items.class).selectList(null).get(0).id);
        }
    }

    @Test
    void aWrongEntityOrGeneratorIsFoundBeforeAnyInsert() {
        assertThrows(EntityException.class, () -> configure(new Configuration(), Wrong.class));
        assertThrows(EntityException.class, () -> configure(new MybatisConfiguration(), PlusWrong.class));
        assertThrows(FahaoException.class, () -> new FahaoIdentifierGenerator(Shop.FAHAO.generator("order")));
        assertThrows(
                IllegalArgumentException.class, () -> new FahaoIdentifierGenerator(Shop.FAHAO.generator("invoice")));
    }
}
