package fahao.client;

import fahao.client.Nodes.Call;
import java.util.List;
import java.util.UUID;

/** Sends each call to a server. Nothing is fetched ahead, since that would break strict and dense order. */
final class RemoteGenerator implements IdGenerator {
    private final Nodes nodes;
    private final String name;
    private final boolean isDense;
    private final boolean isInteger;

    RemoteGenerator(Nodes nodes, Terms terms) {
        this.nodes = nodes;
        name = terms.name();
        isDense = terms.reply().text("order", "").equals("dense");
        isInteger = terms.reply().flag("integer");
    }

    @Override
    public boolean isLocal() {
        return false;
    }

    @Override
    public long getAsLong() {
        return nextLong(IdRequest.NONE);
    }

    @Override
    public long nextLong(IdRequest request) {
        return nextLongs(1, request)[0];
    }

    @Override
    public long[] nextLongs(int count, IdRequest request) {
        if (!isInteger) {
            throw FahaoException.invalid("the IDs of \"" + name + "\" are not plain integers; call nextString");
        }
        return nextStrings(count, request).stream().mapToLong(id -> Json.whole("ids", id)).toArray();
    }

    @Override
    public List<String> nextStrings(int count, IdRequest request) {
        StringBuilder path = new StringBuilder("/v1/ids/" + name + "?count=" + IdRequest.checkCount(count));
        if (request.counterKey != null) {
            path.append("&key=").append(Nodes.escape(request.counterKey));
        }
        for (int i = 0; i < request.fieldNames.length; i++) {
            path.append("&field.").append(Nodes.escape(request.fieldNames[i]));
            path.append('=').append(Long.toUnsignedString(request.fieldValues[i]));
        }
        // Every try bears the same key, so that a lost reply leaves no gap.
        String key = request.repeatKey == null && isDense ? UUID.randomUUID().toString() : request.repeatKey;
        List<String> ids = nodes.call(new Call("POST", path.toString(), null, key)).texts("ids");
        if (ids.size() != count || ids.contains("")) {
            throw FahaoException.badReply("it does not hold the " + count + " IDs that were asked for");
        }
        return ids;
    }

    @Override
    public Decoded decode(long id) {
        return decode(Long.toString(id));
    }

    @Override
    public Decoded decode(String id) {
        if (id.isEmpty()) {
            throw FahaoException.invalid("the ID to decode is empty");
        }
        return Decoded.read(nodes.call(new Call("GET", "/v1/ids/" + name + "/" + Nodes.escape(id), null, null)));
    }
}
