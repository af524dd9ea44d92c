<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>fahao-adapters</artifactId>
  <description>@FahaoId for MyBatis, MyBatis-Plus, Hibernate and Jackson. It brings none of them with it.</description>

  <properties>
    <module.name>fahao.adapters</module.name>
    <lint>all,-options,-path,-classfile</lint>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.mybatis</groupId>
      <artifactId>mybatis</artifactId>
      <version>${mybatis.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>com.baomidou</groupId>
      <artifactId>mybatis-plus-core</artifactId>
      <version>${mybatis-plus.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.hibernate</groupId>
      <artifactId>hibernate-core</artifactId>
      <version>${hibernate.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson3.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-testkit</artifactId>
    </dependency>
    <dependency>
      <groupId>com.h2database</groupId>
      <artifactId>h2</artifactId>
      <version>${h2.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
