import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import org.elasticsearch.common.logging.LogConfigurator;
import org.elasticsearch.common.settings.Settings;
import org.elasticsearch.node.InternalSettingsPreparer;
import org.elasticsearch.node.Node;
import org.elasticsearch.plugins.PluginsLoader;

/** Starts one Elasticsearch node. The arguments are its home folder and the folder of its modules. */
public class SingleNode {
    public static void main(String[] arguments) throws Exception {
        var home = Settings.builder().put("path.home", arguments[0]).build();
        LogConfigurator.setNodeName("test");
        LogConfigurator.configureESLogging();
        LogConfigurator.configureWithoutConfig(home);
        var environment = InternalSettingsPreparer.prepareEnvironment(home, Map.of(), null, () -> "test");
        var modules = PluginsLoader.loadModulesBundles(Path.of(arguments[1]));
        new Node(environment, PluginsLoader.createPluginsLoader(modules, Set.of(), Map.of(), false)).start();
        new CountDownLatch(1).await();
    }
}
