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

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>java17</id>
            <goals>
              <goal>compile</goal>
            </goals>
            <configuration>
              <release>17</release>
              <compileSourceRoots>${project.basedir}/src/main/java17</compileSourceRoots>
              <multiReleaseOutput>true</multiReleaseOutput>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <!-- Only a jar can be multi-release, so this test waits until there is one. -->
          <execution>
            <id>jars</id>
            <phase>integration-test</phase>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <test>Jars</test>
              <systemPropertyVariables>
                <fahao.test.jar>${project.build.directory}/${project.build.finalName}.jar</fahao.test.jar>
              </systemPropertyVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
