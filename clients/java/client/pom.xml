<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>fahao</groupId>
    <artifactId>fahao-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>fahao-client</artifactId>
  <description>Issues fahao's IDs in a Java process. It needs only Java 8.</description>

  <properties>
    <module.name>fahao.client</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fahao</groupId>
      <artifactId>fahao-testkit</artifactId>
    </dependency>
  </dependencies>
</project>
