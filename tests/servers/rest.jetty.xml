<?xml version="1.0"?>
<!DOCTYPE Configure PUBLIC "-//Jetty//Configure//EN" "https://jetty.org/configure_10_0.dtd">
<!-- Puts Iceberg's servlet on a port. rest.py gives the properties. -->
<Configure id="server" class="org.eclipse.jetty.server.Server">
  <New id="catalog" class="org.apache.iceberg.jdbc.JdbcCatalog">
    <Call name="initialize">
      <Arg>served</Arg>
      <Arg>
        <Map>
          <Entry><Item>uri</Item><Item><Property name="uri"/></Item></Entry>
          <Entry><Item>jdbc.schema-version</Item><Item>V1</Item></Entry>
          <Entry><Item>warehouse</Item><Item><Property name="warehouse"/></Item></Entry>
          <Entry><Item>io-impl</Item><Item>org.apache.iceberg.aws.s3.S3FileIO</Item></Entry>
          <Entry><Item>client.region</Item><Item>us-east-1</Item></Entry>
          <Entry><Item>s3.endpoint</Item><Item><Property name="endpoint"/></Item></Entry>
          <Entry><Item>s3.path-style-access</Item><Item>true</Item></Entry>
          <Entry><Item>s3.access-key-id</Item><Item><Property name="key"/></Item></Entry>
          <Entry><Item>s3.secret-access-key</Item><Item><Property name="secret"/></Item></Entry>
        </Map>
      </Arg>
    </Call>
  </New>

  <Call name="addConnector">
    <Arg>
      <New class="org.eclipse.jetty.server.ServerConnector">
        <Arg><Ref refid="server"/></Arg>
        <Set name="host"><Property name="host"/></Set>
        <Set name="port"><Property name="port"/></Set>
      </New>
    </Arg>
  </Call>

  <Set name="handler">
    <New class="org.eclipse.jetty.ee10.servlet.ServletContextHandler">
      <Call name="addServlet">
        <Arg>
          <New class="org.apache.iceberg.rest.RESTCatalogServlet">
            <Arg>
              <New class="org.apache.iceberg.rest.RESTCatalogAdapter">
                <Arg><Ref refid="catalog"/></Arg>
              </New>
            </Arg>
          </New>
        </Arg>
        <Arg>/*</Arg>
      </Call>
    </New>
  </Set>
</Configure>
