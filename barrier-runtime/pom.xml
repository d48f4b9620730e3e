<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.gradring</groupId>
    <artifactId>gradring-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>gradring-barrier-runtime</artifactId>
  <name>Gradring barrier runtime</name>

  <dependencies>
    <dependency>
      <groupId>io.gradring</groupId>
      <artifactId>gradring-native-bridge</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_${scala.line}</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/test/java</root>
                <root>${root}/barrier-runtime/src/testFixtures/java</root>
              </compileSourceRoots>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <execution>
            <!-- A reader that believes a damaged length must run out of memory. -->
            <id>small-heap</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <argLine>"@${root}/bin/spark-jvm.options" -Xmx48m</argLine>
              <groups>small-heap</groups>
              <excludedGroups>slow</excludedGroups>
              <forkCount>1</forkCount>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
