<?xml version="1.0"?>
<!-- The jars of the REST catalog server. Iceberg publishes its servlet among its tests. -->
<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">
  <info organisation="rowmark" module="rest-catalog"/>
  <dependencies defaultconf="default->master,runtime">
    <dependency org="org.apache.iceberg" name="iceberg-core" rev="1.12.0">
      <artifact name="iceberg-core"/>
      <artifact name="iceberg-core" m:classifier="tests"/>
    </dependency>
    <dependency org="org.apache.iceberg" name="iceberg-aws" rev="1.12.0"/>
    <dependency org="org.apache.iceberg" name="iceberg-aws-bundle" rev="1.12.0"/>
    <dependency org="org.eclipse.jetty" name="jetty-xml" rev="12.1.15"/>
    <dependency org="org.eclipse.jetty.ee10" name="jetty-ee10-servlet" rev="12.1.15"/>
    <dependency org="org.postgresql" name="postgresql" rev="42.7.15"/>
  </dependencies>
</ivy-module>
