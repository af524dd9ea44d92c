<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>example</groupId>
  <artifactId>issue</artifactId>
  <version>1</version>
  <description>An application outside fahao's build. scripts/test-release.sh sets fahao.version.</description>

  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <repositories>
    <repository>
      <id>fahao</id>
      <url>file://${project.basedir}/fahao-${fahao.version}-maven</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter</artifactId>
      <version>2.7.18</version>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-spring-boot-starter</artifactId>
      <version>${fahao.version}</version>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-shardingsphere</artifactId>
      <version>${fahao.version}</version>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-spring-boot-test</artifactId>
      <version>${fahao.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
