package checks.misspelt;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import fahao.client.FahaoId;
import org.apache.ibatis.annotations.Mapper;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

/** An application in which MyBatis finds an entity that names no generator. */
@EnableAutoConfiguration
public class Misspelt {
    /** The entity. */
    public static class Row {
        @FahaoId("odrer")
        public Long id;
    }

    /** Its mapper. */
    @Mapper
    public interface Rows extends BaseMapper<Row> {
    }
}
