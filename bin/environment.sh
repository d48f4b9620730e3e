# shellcheck shell=bash
# Sourced by the commands here, with $root set. Builds what they need, and says how to run on it.
: "${root:?}"

find_jar() {
  # An earlier version's jar may still lie there.
  jar=$(find "$root/spark-plugin/target" -maxdepth 1 -name 'gradring-*[0-9].jar' 2>/dev/null | sort -V | tail -n 1 || true)
}

# A folder from `gpu-suite --pack` has a Java runtime of its own, and no sources to build.
if [ -d "$root/runtime" ]; then
  export JAVA_HOME=$root/runtime
  build() { :; }
elif ! command -v mvn >/dev/null; then
  # The jar and the tests may have been built elsewhere.
  build() {
    find_jar
    if [ -z "$jar" ]; then
      echo "Cannot build Gradring: Maven (mvn) is not on PATH." >&2
      exit 2
    fi
    echo "Maven is not on PATH, so this runs $jar as it is." >&2
  }
else
  build() {
    echo "Building..." >&2
    (cd "$root" && mvn --quiet --batch-mode "$@" package) >&2
  }
fi

build_jar_if_stale() {
  find_jar
  if [ -z "$jar" ] || [ ! -d "$root/spark-plugin/target/spark/jars" ] ||
    [ -n "$(cd "$root" && find pom.xml {native-bridge,barrier-runtime,spark-plugin}/{pom.xml,src/main} -newer "$jar" 2>/dev/null)" ]; then
    build -Dmaven.test.skip -pl spark-plugin -am
    find_jar
  fi
}

# Sets $tests to the class path of the jar and the integration tests.
build_tests() {
  [ -n "${GRADRING_SKIP_BUILD:-}" ] || build -DskipTests
  find_jar
  # shellcheck disable=SC2034
  tests="$jar:$root/integration-tests/target/test-classes:$root/integration-tests/target/libraries/*"
}

# A command to run the JVM under, such as a sanitizer.
launcher=()

# Runs a JVM on the Spark that Maven resolved or, where that is absent, on the caller's $SPARK_HOME.
# Executors start from $SPARK_HOME/jars, on loopback.
exec_on_own_spark() {
  if [ -d "$root/spark-plugin/target/spark/jars" ]; then
    SPARK_HOME=$root/spark-plugin/target/spark
  elif [ ! -d "${SPARK_HOME:-}/jars" ]; then
    echo "Cannot find Spark: build with Maven, or set SPARK_HOME to a folder with its jars." >&2
    exit 2
  fi
  export SPARK_HOME SPARK_SCALA_VERSION=2.13 SPARK_LOCAL_IP=127.0.0.1
  # Spark's jars come first, so that a class archive of them can serve.
  local classes="$SPARK_HOME/jars/*:$1"
  shift
  exec ${launcher[@]+"${launcher[@]}"} "${JAVA_HOME:+$JAVA_HOME/bin/}java" "@$root/bin/spark-jvm.options" "-Dgradring.root=$root" \
    "-Dlog4j2.configurationFile=$root/bin/log4j2.properties" \
    "-Dspark.executor.extraClassPath=$classes" -cp "$classes" "$@"
}
