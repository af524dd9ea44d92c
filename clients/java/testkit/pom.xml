<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>fahao-testkit</artifactId>
  <description>Starts real servers for the tests of the other modules.</description>

  <properties>
    <module.name>fahao.testkit</module.name>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <maven.source.skip>true</maven.source.skip>
  </properties>
</project>
