// The package's main file would also bring its metrics of Node, and its support for clusters.
declare module "prom-client/lib/registry.js" {
  import { Registry } from "prom-client";
  export default Registry;
}
