<?xml version="1.0" encoding="UTF-8"?>
<!-- Lets .ci/install fetch the jars of any Spark. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.gradring</groupId>
  <artifactId>spark-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_2.13</artifactId>
      <version>${spark}</version>
    </dependency>
    <dependency>
      <!-- Spark's own version; Maven would take an older one from Breeze. -->
      <groupId>org.scala-lang</groupId>
      <artifactId>scala-library</artifactId>
      <version>${scala}</version>
    </dependency>
  </dependencies>
</project>
