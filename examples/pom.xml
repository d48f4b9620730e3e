<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.gradring</groupId>
    <artifactId>gradring-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>gradring-examples</artifactId>
  <name>Gradring examples</name>

  <dependencies>
    <dependency>
      <groupId>io.gradring</groupId>
      <artifactId>gradring</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_${scala.line}</artifactId>
    </dependency>
  </dependencies>
</project>
