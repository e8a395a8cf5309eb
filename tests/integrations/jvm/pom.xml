<!-- Lets Maven copy one artifact with its dependencies into a folder. fetch.sh passes the coordinates. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>packhouse</groupId>
  <artifactId>test-servers</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>${server.group}</groupId>
      <artifactId>${server.artifact}</artifactId>
      <version>${server.version}</version>
    </dependency>
  </dependencies>
</project>
