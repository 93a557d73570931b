import java.nio.file.*;
import java.util.*;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.*;

/** Indexes the lines of some files with Lucene and searches them, over and over. */
public class Search {
    static final String[] WORDS = {"iterator", "element", "returns", "calendar", "locale", "exception"};

    public static void main(String[] files) throws Exception {
        List<String> lines = new ArrayList<>();
        for (String file : files) lines.addAll(Files.readAllLines(Paths.get(file)));
        System.out.println("ready");
        for (; ; ) {
            try (Directory directory = new ByteBuffersDirectory()) {
                index(directory, lines);
                search(directory);
            }
        }
    }

    static void index(Directory directory, List<String> lines) throws Exception {
        try (IndexWriter writer = new IndexWriter(directory, new IndexWriterConfig(new StandardAnalyzer()))) {
            for (String line : lines) writer.addDocument(Arrays.asList(new TextField("text", line, Field.Store.YES)));
        }
    }

    static void search(Directory directory) throws Exception {
        try (IndexReader reader = DirectoryReader.open(directory)) {
            IndexSearcher searcher = new IndexSearcher(reader);
            for (int round = 0; round < 20; round++)
                for (String word : WORDS)
                    for (Query query : Arrays.asList(new FuzzyQuery(new Term("text", word)), new PhraseQuery("text", "the", word)))
                        for (ScoreDoc hit : searcher.search(query, 10).scoreDocs) searcher.doc(hit.doc);
        }
    }
}
