<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>fahao-example-leaf</artifactId>
  <description>Leaf's IDGen interface, served by fahao.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <maven.source.skip>true</maven.source.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-client</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-testkit</artifactId>
    </dependency>
  </dependencies>
</project>
