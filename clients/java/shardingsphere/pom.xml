<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>fahao-shardingsphere</artifactId>
  <description>A key generator for ShardingSphere, and algorithms that route by an ID's gene or time.</description>

  <properties>
    <module.name>fahao.shardingsphere</module.name>
    <lint>all,-options,-path,-processing,-classfile</lint>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-sharding-api</artifactId>
      <version>${shardingsphere.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-infra-algorithm-key-generator-core</artifactId>
      <version>${shardingsphere.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-testkit</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-jdbc</artifactId>
      <version>${shardingsphere.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.zaxxer</groupId>
      <artifactId>HikariCP</artifactId>
      <version>4.0.3</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.h2database</groupId>
      <artifactId>h2</artifactId>
      <version>${h2.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
