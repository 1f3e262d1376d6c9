package dev.chai.tool.jackson3;

import dev.chai.tool.ChaiParam;
import java.util.List;
import lombok.Builder;
import lombok.Singular;
import lombok.Value;
import lombok.extern.jackson.Jacksonized;

/** In a package of its own, since Lombok's choice of Jackson is made by directory. */
@Value
@Builder
@Jacksonized
public class Parcel {
    @ChaiParam(name = "to")
    String address;

    @Singular
    List<String> labels;
}
