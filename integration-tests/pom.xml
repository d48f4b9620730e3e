<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.gradring</groupId>
    <artifactId>gradring-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>gradring-integration-tests</artifactId>
  <name>Gradring integration tests</name>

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
    <dependency>
      <groupId>io.gradring</groupId>
      <artifactId>gradring-examples</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <version>1.4.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <!-- Runs the GPU suite where there is no Maven. -->
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-console</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>ai.djl</groupId>
      <artifactId>api</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>ai.djl.pytorch</groupId>
      <artifactId>pytorch-engine</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>ai.djl.pytorch</groupId>
      <artifactId>pytorch-jni</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>ai.djl.pytorch</groupId>
      <artifactId>pytorch-native-cpu</artifactId>
      <classifier>linux-x86_64</classifier>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <properties>
    <simulated>${project.build.directory}/simulated</simulated>
    <own.spark>${root}/spark-plugin/target/spark</own.spark>
    <!-- The tests' JVMs do too little of any one thing for the optimising compiler to pay. Without
         it the code cache would be too small for Spark. -->
    <quick.code>-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m</quick.code>
    <quick.memory>-XX:+UseSerialGC -XX:MetaspaceSize=256m -XX:+UseTransparentHugePages -Xlog:pagesize=off</quick.memory>
    <!-- At its own address, JVMs share the archive's pages. -->
    <quick.classes>-XX:SharedArchiveFile=${own.spark}/classes.jsa -XX:+UnlockDiagnosticVMOptions -XX:ArchiveRelocationMode=0 -Xlog:cds*=off</quick.classes>
  </properties>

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
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <skipIfEmpty>true</skipIfEmpty>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <id>test-libraries</id>
            <phase>package</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <includeGroupIds>org.junit,org.assertj,org.opentest4j</includeGroupIds>
              <outputDirectory>${project.build.directory}/libraries</outputDirectory>
              <silent>true</silent>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
            <configuration>
              <argLine>"@${root}/bin/spark-jvm.options" -Xms1500m -Xmx3g -XX:MetaspaceSize=1g</argLine>
              <!-- What the jar is made of must come from the jar. -->
              <classpathDependencyExcludes>
                <exclude>io.gradring:gradring-barrier-runtime</exclude>
                <exclude>io.gradring:gradring-native-bridge</exclude>
                <exclude>org.jcuda:*</exclude>
                <exclude>info.picocli:*</exclude>
              </classpathDependencyExcludes>
              <excludedGroups>${skipped.tags}</excludedGroups>
              <!-- So the longest classes do not come last, with the other JVM idle. -->
              <runOrder>reversealphabetical</runOrder>
              <trimStackTrace>false</trimStackTrace>
              <systemPropertyVariables>
                <gradring.root>${root}</gradring.root>
                <gradring.mavenRepository>${settings.localRepository}</gradring.mavenRepository>
                <log4j2.configurationFile>${root}/bin/log4j2.properties</log4j2.configurationFile>
              </systemPropertyVariables>
              <environmentVariables>
                <!-- For child JVMs too: MLlib is an oracle, and its tasks are not safe on a serial OpenBLAS. -->
                <JAVA_TOOL_OPTIONS>-Ddev.ludovic.netlib.blas.nativeLibPath=/none ${quick.code} ${quick.memory} ${quick.classes}</JAVA_TOOL_OPTIONS>
                <LD_LIBRARY_PATH>${simulated}/cuda:${simulated}/nccl:${simulated}/cublas</LD_LIBRARY_PATH>
                <SPARK_HOME>${own.spark}</SPARK_HOME>
                <SPARK_SCALA_VERSION>${scala.line}</SPARK_SCALA_VERSION>
                <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
                <GRADRING_LOG>warn</GRADRING_LOG>
                <DJL_OFFLINE>true</DJL_OFFLINE>
                <OPT_OUT_TRACKING>true</OPT_OUT_TRACKING>
                <DJL_CACHE_DIR>${project.build.directory}/djl-cache</DJL_CACHE_DIR>
              </environmentVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <!-- A test that is asked for by name runs, slow or not. -->
      <id>named-tests</id>
      <activation>
        <property>
          <name>it.test</name>
        </property>
      </activation>
      <properties>
        <skipped.tags />
      </properties>
    </profile>
    <profile>
      <id>linux</id>
      <activation>
        <os>
          <name>Linux</name>
        </os>
      </activation>
      <build>
        <plugins>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>exec-maven-plugin</artifactId>
            <executions>
              <execution>
                <!-- It runs beside the compiler. No test needs its result. -->
                <id>class-archive</id>
                <phase>generate-test-resources</phase>
                <goals>
                  <goal>exec</goal>
                </goals>
                <configuration>
                  <skip>${skip.archive}</skip>
                  <async>true</async>
                  <executable>${root}/bin/class-archive</executable>
                  <arguments>
                    <argument>${java.home}</argument>
                    <argument>${own.spark}</argument>
                    <argument>${scala.line}</argument>
                  </arguments>
                </configuration>
              </execution>
              <execution>
                <id>simulated-cuda</id>
                <phase>process-test-classes</phase>
                <goals>
                  <goal>exec</goal>
                </goals>
                <configuration>
                  <executable>sh</executable>
                  <arguments>
                    <argument>src/test/c/build.sh</argument>
                    <argument>${simulated}</argument>
                  </arguments>
                  <environmentVariables>
                    <JAVA_HOME>${java.home}</JAVA_HOME>
                  </environmentVariables>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
